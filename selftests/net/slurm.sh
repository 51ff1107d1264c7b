# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A Slurm cluster of three test hosts, with host1 as its controller. For launchers.sh.

slurm=/run/test-slurm
export SLURM_CONF=$slurm/slurm.conf

configure_slurm() {
	cat >"$SLURM_CONF" <<-END
		ClusterName=test
		SlurmctldHost=host1
		SlurmUser=root
		AuthInfo=socket=$slurm/munge.socket
		StateSaveLocation=$slurm/state
		SlurmctldPidFile=$slurm/controller.pid
		SlurmctldLogFile=$slurm/controller.log
		SlurmdPidFile=$slurm/%n.pid
		SlurmdLogFile=$slurm/%n.log
		SlurmdSpoolDir=$slurm/%n
		TmpFS=$slurm/%n
		MailProg=/bin/true
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/none
		SlurmdParameters=config_overrides
		NodeName=host[1-3] CPUs=4
		PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE
	END
	# Nothing here uses cgroups, but slurmd would look for their version.
	echo CgroupPlugin=cgroup/v1 >"$slurm/cgroup.conf"
}

all_nodes_are_idle() {
	[[ $(on host1 sinfo --noheader --format '%t %D') == "idle 3" ]]
}

# The first call starts it, and it ends with the hosts.
need_slurm() {
	local host

	command -v slurmctld >/dev/null || skip "Slurm is not installed"
	if [[ ! -d $slurm ]]; then
		mkdir -p "$slurm"/{state,host{1,2,3}}
		configure_slurm
		mungekey --keyfile "$slurm/munge.key"
		on host1 munged --key-file "$slurm/munge.key" --socket "$slurm/munge.socket" \
			--pid-file "$slurm/munge.pid" --log-file "$slurm/munge.log" \
			--seed-file "$slurm/munge.seed"
		on host1 slurmctld
		for host in host{1,2,3}; do
			on "$host" slurmd
		done
	fi
	eventually all_nodes_are_idle || { tail "$slurm"/*.log && false; }
}
