#!/bin/sh
# Runs a command beside a one-node Slurm of its own, with accounting: one_node_slurm.sh FOLDER COMMAND...
# Start it in new network, mount, UTS and PID namespaces. Then it sees no other Slurm, changes nothing outside
# FOLDER, and leaves no process behind. What each job asked for ends up in FOLDER/jobs.txt.
set -eu
folder=$1
shift

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm's name lookups fail with no address but 127.0.0.1
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /etc/slurm  # SLURM_CONF does not reach a job's srun
mkdir -p /run/munge /run/slurm "$folder"

cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=$folder/spool
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:a100-80gb:2
PartitionName=other Nodes=localhost Default=YES
PartitionName=plain Nodes=localhost
PartitionName=cards Nodes=localhost
PartitionName=urgent Nodes=localhost PriorityTier=2
END
printf 'Name=gpu Type=a100-80gb File=/dev/%s\n' null zero >/etc/slurm/gres.conf

(umask 077 && head -c 128 /dev/urandom >/run/munge/key)
munged --force --key-file=/run/munge/key --log-file="$folder/munged.log" --seed-file=/run/munge/seed

mariadb-install-db --no-defaults --datadir=/run/accounts --skip-test-db >"$folder/mariadb.log" 2>&1
mariadbd --no-defaults --datadir=/run/accounts --socket=/run/accounts/socket --user=root --skip-grant-tables \
    --bind-address=127.0.0.1 >>"$folder/mariadb.log" 2>&1 &
(umask 077 && cat >/etc/slurm/slurmdbd.conf) <<END
DbdHost=localhost
SlurmUser=root
LogFile=$folder/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
END
patiently() { timeout 120 sh -c "until $1; do sleep 0.5; done" >/dev/null 2>&1; }
patiently "mariadb-admin --no-defaults --socket=/run/accounts/socket ping"
slurmdbd
patiently "sacctmgr --immediate add cluster test"
sacctmgr --immediate add account trees >/dev/null
sacctmgr --immediate add user root account=trees >/dev/null

slurmctld
slurmd -N localhost

status=0
"$@" || status=$?
scontrol --oneliner show job >"$folder/jobs.txt"
exit $status
