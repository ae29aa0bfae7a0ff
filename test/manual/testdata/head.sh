# Root on a head. n01 to n04 and n017 have systems of their own, and the others have never booted.
cd /root
mkdir /etc/huddle
cat >/etc/huddle/cluster.yaml <<'YAML'
head: {name: head, interface: eth0, address: 10.77.0.1, homes: none}
networks:
  boot: {range: 10.77.0.0/16}
images:
  default: {debian: bookworm}
roles:
  compute: {image: none}
  gpu: {}
nodes:
  n[01-04]: {role: compute, address: 10.77.0.2}
  n017: {image: none, address: 10.77.0.6}
  n[05-64]: {role: gpu, address: 10.77.1.5}
queues:
  batch: {roles: compute}
slurm: {cgroups: false}
monitor: {every: 1s}
console: {listen: ":9874"}
YAML

page serve
start 'huddle-head serve'
serve=$!
idle() { cat serve.log && sinfo -h -o '%D %T' | grep -x '4 idle'; }
eventually idle
ready() { huddle-head node list -w n017 | grep -w ready; }
eventually ready
run 'node list' && says '^n\[01-04,017\] +ready'
unrun 'test/boot has machines to find' 'node discover   ' 'until no name' --deny 'serve --discover'

page booting
run 'node list'
run 'run -a' 3 && says_lines 5 ' load average'
unrun 'test/boot does it' 'huddle-head init' 'image build' 'serve --discover' 'demo --boot'
unrun 'it changes this machine' 'make dist' 'install nfs-kernel-server' 'install qemu-system'
page README
unrun 'test/boot does it' 'huddle-head init'
page images
unrun 'it needs an image, as in internal/head/image' 'image shell default' 'apt-get'
page packages
unrun 'it needs an image, as in test/boot' 'package add' 'package remove'
run libc && says '^libc6 '
run --differ '[01]'
page node-files
unrun 'it needs systemd' is-system-running
unrun 'it needs a disk' wipefs
page power
unrun 'it needs controllers, as in internal/head/power' 'power on' 'power status' 'node console'
unrun 'test/upkeep has nodes that reboot' 'power reboot'
page queues
run 'sinfo -R'
unrun 'test/site has nodes that reboot' --rolling

page monitoring
sampled() { huddle-head metrics n017 | grep cpu_used; }
eventually sampled
run 'a line for each' 3 && says '^n01 '
run 'every gauge' && says cpu_used
run disk_used && says '^n04 '
run 24h
run 7d

page alarms
block 'notify:' | sed '/^notify:/,+2d' >>/etc/huddle/cluster.yaml
program /usr/local/bin/logger 'echo "$@" >>/root/logged'
run 'huddle-head apply'
run 'alarm test'
grep -q hot logged
run 'alarm silence'
run 'alarm unsilence'
run 'alarm list' && says 'n\[01-06,08-32\]'

page apply
sed -i 's|compute: {image: none}|compute: {image: none, files: {/etc/motd: {content: Jobs only.}}}|' /etc/huddle/cluster.yaml
run 'huddle-head apply' && says '/etc/motd' '^n\[01-04\]: updated'

page users
ssh-keygen -q -t ed25519 -N '' -f ann
run 'user add' && says '^ann: added, with the uid 10000 and /home/ann$'
block 'login,first name' | sed 's/ann/cy/g' >class.csv
huddle-head user add --csv class.csv >"$said" && says '^cy: added'

page tour
unrun 'it changes this machine' apt-get
unrun 'test/boot does it' 'image build' 'power reboot'
for piece in apply 'user add' 'node list' 'alarm list'; do run "$piece"; done
install -o ann /mnt/wrong_tag.c /home/ann/ring.c
runuser -u ann -- env -C /home/ann bash -c '. /mnt/lib.sh; . /mnt/tour.sh'

page console
run 'user add'
run 'account add' && says_lines 2 'https://'
run 'account change'
run 'account link' && says 'https://'
run 'account remove'
run 'account list' && says '^ann +admin'
unrun 'cmd/huddle-head has scripts of the demo' demo

export CONSOLE=https://head:9874 CURL_CA_BUNDLE=/root/console.pem
openssl x509 -in /var/lib/huddle/console/certificate.pem -out console.pem
secret=$(huddle-head account link ann | sed -n 's/.*#//p')
browse() { curl -fsS -b jar -c jar -H "Origin: $CONSOLE" "$CONSOLE/api/$1" -d "$2"; }
browse link/use "{\"secret\": \"$secret\", \"password\": \"correct horse\"}"
TOKEN=$(browse me/tokens '{"label": "manual"}' | jq -r .token)
call() { curl -fsS -H "Authorization: Bearer $TOKEN" "$CONSOLE/api/$1" "${@:2}"; }
run api/me && says '"name":"ann"'

page console-overview
run api/nodes && says '"n64"'
page console-projects
call my/projects -d '{"name": "pi", "template": "c"}'
echo 7 >in.dat
run in.dat
cmp in.dat /home/ann/projects/pi/in.dat
run pi/build && says '"result"'
page console-debug
run '"ranks"' && says '"state"'
run '" $CONSOLE' && says '"state"'
page console-jobs
printf '#!/bin/sh\nhostname\n' | call 'my/file?path=runs/a.sh&parents=true' -T -
run api/my/jobs && says '"id"'
page console-admin
run 'api()'
run nodes/drain
run plans/
run tasks/ && says '"state"'
drained() { sinfo -o %E | grep 'new fans'; }
eventually drained

page cluster-file
run 52:54:00:12:34:56
grep -q 52:54:00:12:34:56 /etc/huddle/cluster.yaml
run none
unrun 'test/boot has machines to find' 'next unknown'
printf 'name,mac\nn07,52:54:00:00:00:07\n' >rack2.csv
run rack2.csv
grep -q 52:54:00:00:00:07 /etc/huddle/cluster.yaml

page users
run 'user remove' && says '^ann: removed; /home/ann is kept$'
kill $serve
