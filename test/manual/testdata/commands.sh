# An ordinary user's commands, copies and checks.
cd /mnt/work

page node-sets
mkdir -p ~/.config/huddle
block 'racks:' >~/.config/huddle/groups.yaml
block 'Comments, blank lines' >hosts
huddle ping --hostfile hosts -x gw >/dev/null
run 'nodes fold' && as_shown
run 'nodes expand' && as_shown
run 'nodes count' && as_shown
run '!n13' && says_lines 63 ' load average'
printf 'roles:\n  gpu: n[06-08]\n  compute: n[01-04]\n  all: n[01-08]\n' >~/.config/huddle/groups.yaml
run nvidia-smi 1 && says_lines 2 '^n0[68]: .*not found'

page README
run 'uname -r' && says '^n\[01-64\] \(64\)$'
run 'huddle up'
mkdir dataset && echo one >dataset/a
run 'huddle put'
[ "$(huddle run -g up -N cat /var/tmp/dataset/a | grep -c one)" = 64 ]
run 'huddle top' && says '^n64 +ok'
run 'huddle check' '[01]' && says 'n\[01-64\]'
program solver 'echo "rank $PMI_RANK of $PMI_SIZE: $*"'
huddle put -g up solver . >/dev/null
run 'huddle mpi' && says_lines 512 'of 512'
run 'huddle stacks' 1 && says 'no .*job'
huddle down

page run
run 'huddle ping' && says_lines 3 ': ok in '
page ssh
run accept-new

page standing-tree
run 'via=gw'
run '-g up uptime' && says_lines 64 ' load average'
run 'huddle status' && says '64 of 64 nodes up|65 of 65 nodes up' 'gw: relay' 'n\[33-64\]: up'
run 'huddle down'
run '-l ops'
run '-g up id' && says_lines 4 ': ops$'
run '-w db1 id' && says '^db1: lab$'
huddle down

page tree
program ~/bin/rsh 'exec ssh "$@"'
run 'rsh %h' && says_lines 8 ' load average'
run 'leader[1-4]' && says_lines 8 ' load average'
run '--relay all' && says_lines 8 ' load average'
block 'via=gw' >routes
huddle ping -w 'n[001-002]' --routes routes --json | grep -c '"via":\["gw[12]"\]' | grep -qx 2
unrun 'it needs Kubernetes' kubectl

page copy
head -c 1000000 /dev/urandom >model.bin
run model.bin
huddle run -w n64 -N cat /var/tmp/model.bin | cmp - model.bin
mkdir config && echo on >config/mode
run '--sudo'
huddle run -w n08 -N cat /etc/myapp/mode | cmp - config/mode
huddle run -a 'mkdir results; hostname >results/r.csv'
run 'huddle get'
[ "$(cat results/n08/r.csv)" = n8 ]

page processes
huddle run -w 'n[1-2]' -l alice 'cp /bin/sleep /tmp/solver; setsid -f /tmp/solver 600 </dev/null >/dev/null 2>&1'
run 'huddle ps' && says_lines 2 '^n[12]:[0-9]+ +alice .*solver'
run 'kill n2:977' 1 && says 'n7:1204'
take 'kill -9'
script -qec "$line -l alice" /dev/null <<<y >"$said"
says 'sent KILL to 2 of 2'

page shell
printf 'cd /tmp\njob=7\necho $PWD $job\n' >steps.sh
run steps.sh && says '^n\[01-04\] \(4\)$' '^/tmp 7$'
block ':remove' | sed -n 's/^n\[[^>]*> //p' | sed '$d' >typed
run 'n[01-64]' <typed && says '^n\[01-64\] \(64\)$'

page check
run 'check -a' '[01]' && says 'n\[01-08\]'

# The nodes share their cores, so some may be found slow.
page bench
run 'bench net' '[01]' && says '^n04 +[0-9.]+ .bit/s'
grep -q '<svg' net.svg
run --save '[01]'
run --compare '[01]' && says '^n04 .*%'
unrun 'it has too many ranks; test runs it on fewer' 'bench hpl'
