# Gives the lab the names and users that the manual has. $1 holds its hosts' common files.
set -eu
install -m 666 /dev/null /mnt/seen
mkdir -m 777 /mnt/work /mnt/built
cd "$1"
for i in $(seq 64); do
	printf '10.77.0.%d n%02d\n' $((i + 1)) "$i"
done >>hosts
for i in 1 2 3 4; do echo "10.77.0.$((i + 5)) leader$i db$i gw$i"; done >>hosts
printf '10.77.0.%s\n' '2 n001' '3 n002' '6 n017' '20 gw' >>hosts
echo "* $(cut -d' ' -f1,2 host_key.pub)" >known_hosts
printf '%s:*:%d:2727::/home/%s:/bin/sh\n' ops 2728 ops alice 2729 alice >>passwd
for home in ../head/home ../n*/home; do
	cp known_hosts "$home/lab/.ssh"
	echo 'KexAlgorithms curve25519-sha256' >"$home/lab/.ssh/config" # the default would take most of the time
done
for home in ../n[1-8]/home; do
	for user in ops alice; do
		cp -r home/lab "$home/$user"
		chown -R $user "$home/$user"
	done
done
