# SPDX-License-Identifier: GPL-2.0-only
# Show the tasks of a scenario that is overdue. harness/explore/hangs.py is the other half.

# Samples that come faster than the host can emulate them must not pass for a hang.
echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
echo 1 >/proc/sys/kernel/perf_event_max_sample_rate

for task in /proc/[0-9]*/task/*; do
	read -r tid name state rest <"$task/stat" || continue
	case $name in
	"(scenario"* | "(exe)") ;;
	*) continue ;;
	esac
	switches=$(awk '/ctxt_switches/ { sum += $2 } END { print sum }' "$task/status")
	cpu=$(cut -d ' ' -f 39 "$task/stat")
	echo "Task $tid $name: state $state, switches $switches, in $(timeout 5 cat "$task/wchan")"
	# From its own CPU, since only a task that is not running has a stack to show.
	timeout 5 taskset -c "$cpu" cat "$task/stack" | sed 's/^[^ ]* / /'
done 2>/dev/null
