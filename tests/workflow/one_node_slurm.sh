#!/bin/bash
# one_node_slurm.sh FOLDER COMMAND...: run COMMAND beside a one-node SLURM with four declared GPUs.
# Start it as root in new network, mount and process namespaces. It changes nothing outside them
# but FOLDER, and its daemons end with it. FCMI_TEST_SLURM_ROOT may hold unpacked Debian packages.
set -euo pipefail
dir=$1
shift
host=$(hostname -s)
mkdir -p "$dir"/{etc/slurm,usr/sbin,state,spool,dev}

if [ -n "${FCMI_TEST_SLURM_ROOT:-}" ]; then
    for daemon in slurmctld slurmd slurmstepd; do ln -s "$daemon-wlm" "$dir/usr/sbin/$daemon"; done
    mount -t overlay overlay -o "lowerdir=$dir/usr:$FCMI_TEST_SLURM_ROOT/usr:/usr" /usr
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Without a second address, look-ups fail.
mount -t tmpfs tmpfs "$dir/dev"
for gpu in 0 1 2 3; do mknod "$dir/dev/gpu$gpu" c 1 3; done

echo "127.0.0.1 localhost $host" > "$dir/etc/hosts"
echo "Name=gpu Type=fake File=$dir/dev/gpu[0-3]" > "$dir/etc/slurm/gres.conf"
cat > "$dir/etc/slurm/slurm.conf" << END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$dir/munge.sock,cred_expire=5
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MinJobAge=3600
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=$host NodeAddr=127.0.0.1 Features=fast CPUs=8 RealMemory=64000 Gres=gpu:fake:4
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE PreemptMode=OFF
PartitionName=gpus Nodes=ALL MaxTime=1 PreemptMode=OFF
PartitionName=cpus Nodes=ALL MaxTime=1 PreemptMode=OFF
PartitionName=requeue Nodes=ALL PreemptMode=REQUEUE
PartitionName=cancel Nodes=ALL PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
END
# The plugin drops SLURM_CONF before srun, so the files must appear in the default folder.
mount -t overlay overlay -o "lowerdir=$dir/etc:/etc" /etc

export PATH="$PATH:/usr/sbin"
mungekey --create --keyfile "$dir/munge.key"
munged --foreground --force --key-file "$dir/munge.key" --socket "$dir/munge.sock" \
    --pid-file "$dir/munge.pid" --seed-file "$dir/munge.seed" &> "$dir/munged.log" &
for _ in {1..300}; do [ -S "$dir/munge.sock" ] && break || sleep 0.1; done
slurmctld -D -c &> "$dir/slurmctld.log" &
slurmd -D &> "$dir/slurmd.log" &
for _ in {1..120}; do [ "$(sinfo -h -o %t)" = idle ] && break || sleep 0.5; done
"$@"
