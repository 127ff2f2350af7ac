# Prints "survivors" and "exhausted" where they hold: aftermath.sh FIRST_PID. It starts no process.
#
# Each command leads a new session, so those of the image's own services have lower numbers.
first=$1
for file in /proc/[0-9]*/stat; do
  { read -r line < "$file"; } 2>/dev/null || continue
  set -- ${line##*) }
  if [ "$1" != Z ] && [ "$4" -ge "$first" ] && [ "$4" != $$ ]; then echo survivors; break; fi
done
cd /sys/fs/cgroup 2>/dev/null || exit 0
for file in memory.events memory/memory.oom_control pids.events pids/pids.events; do
  [ -r "$file" ] && while read -r name count; do
    case "$file $name $count" in
      *" 0") ;;
      memory*" oom_kill "* | pids*" max "*) echo exhausted ;;
    esac
  done < "$file"
done
exit 0
