# shellcheck shell=bash disable=SC2154,SC2034,SC2153
# Starts each task when those before it have ended, and keeps each addon's state and clock.

declare -ga addons=()
declare -gA timeout=() state=() running=() started=() spent=() deadline=() blocker=() causes=()
declare -gA addon_key=() project=()
declare -ga task_id=() task_addon=() task_steps=() unmet=() needed_by=() followed_by=()
declare -ga task_pid=() task_cause=() task_awaits=() task_ended=() startable=()
declare -gA position=()
unsettled=0

# kind's own steps have this long, in seconds, before an addon's time can run out.
readonly KIND_ALLOWANCE=600

# add_addon NAME TIMEOUT KEY PROJECT MILLISECONDS: the last is empty unless an earlier run finished it.
add_addon() {
  addons+=("$1")
  timeout[$1]=$2 addon_key[$1]=$3 project[$1]=$4 state[$1]=ready running[$1]=0 spent[$1]=${5:-0}
  [[ -n $5 ]] || state[$1]=pending unsettled=$((unsettled + 1))
}

# add_task ID ADDON NEEDS AFTER STEPS
add_task() {
  local task=${#task_id[@]} other
  position[$1]=$task task_id[task]=$1 task_addon[task]=$2 task_steps[task]=$5 unmet[task]=0
  for other in $3; do needed_by[other]+=" $task" && unmet[task]=$((unmet[task] + 1)); done
  for other in $4; do followed_by[other]+=" $task" && unmet[task]=$((unmet[task] + 1)); done
}

wind_clock() {
  local allowance=$KIND_ALLOWANCE
  [[ -e $RUN/done/joined ]] && allowance=0
  deadline[$1]=$((now + (${timeout[$1]} + allowance) * 1000))
}

start_task() {
  local task=$1 addon=${task_addon[$1]}
  if [[ -z ${task_steps[task]} ]]; then
    end_task "$task"
    return
  fi
  if [[ -n $addon ]]; then
    running[$addon]=$((${running[$addon]} + 1))
    [[ ${state[$addon]} == running ]] || { state[$addon]=running started[$addon]=$now && wind_clock "$addon"; }
  fi
  log "${task_id[task]}: started"
  # Job control gives the task a process group, so that stop_task reaches its children.
  set -m
  (
    trap 'tell exited $?' EXIT
    eval "${task_steps[task]}"
  ) &
  set +m
  task_pid[task]=$!
  disown
}

stop_task() {
  [[ -n ${task_pid[$1]-} ]] && kill -KILL -- "-${task_pid[$1]}" 2>/dev/null
  unset "task_pid[$1]"
}

release() {
  local task
  for task; do
    [[ -z ${task_ended[task]-} ]] && ((--unmet[task] == 0)) && startable+=("$task")
  done
}

# A task with no steps ends at once and releases others, so the list grows meanwhile.
start_tasks() {
  local next
  for ((next = 0; next < ${#startable[@]}; next++)); do
    [[ -n ${task_ended[startable[next]]-} ]] || start_task "${startable[next]}"
  done
  startable=()
}

stop_clock() {
  [[ ${state[$1]} == running ]] && spent[$1]=$((${spent[$1]} + now - ${started[$1]}))
  state[$1]=$2
  unset "deadline[$1]"
}

settle() {
  stop_clock "$1" "$2"
  unsettled=$((unsettled - 1))
  log "$1: $2 ${causes[$1]-}"
}

is_unsettled() { [[ ${state[$1]} == @(pending|running) ]]; }

# shellcheck disable=SC2086
end_task() {
  local task=$1 addon=${task_addon[$1]} other ran=${task_pid[$1]-}
  task_ended[task]=1
  unset "task_pid[task]"
  [[ -n $ran ]] && log "${task_id[task]}: done"
  if [[ -z $addon ]]; then
    [[ ${task_id[task]} == *' '* ]] || : >"$RUN/done/${task_id[task]}"
    [[ ${task_id[task]} == joined ]] && for other in "${!deadline[@]}"; do wind_clock "$other"; done
  elif [[ ${task_id[task]} == "$addon/ready" ]]; then
    settle "$addon" ready
    echo "${addon_key[$addon]} ${spent[$addon]}" >>"$STATE/finished"
  fi
  release ${needed_by[task]-} ${followed_by[task]-}
  if [[ -n $addon && -n $ran ]]; then
    running[$addon]=$((${running[$addon]} - 1))
    [[ ${running[$addon]} == 0 && ${state[$addon]} == running ]] && stop_clock "$addon" pending
  fi
}

# abandon TASK CULPRIT: gives up a task, and all that need it.
# shellcheck disable=SC2086,SC2206
abandon() {
  local doomed=("$1") next task addon
  for ((next = 0; next < ${#doomed[@]}; next++)); do
    task=${doomed[next]} addon=${task_addon[doomed[next]]}
    [[ -z ${task_ended[task]-} ]] || continue
    task_ended[task]=1
    stop_task "$task"
    if [[ -n $addon ]] && is_unsettled "$addon"; then
      blocker[$addon]=$2
      settle "$addon" not-started
    fi
    doomed+=(${needed_by[task]-})
    release ${followed_by[task]-}
  done
}

# Sets `found` to what the running tasks of an addon, or of the cluster (''), are waiting for.
find_causes() {
  local task cause
  found=
  for task in "${!task_pid[@]}"; do
    [[ ${task_addon[task]} == "$1" ]] || continue
    cause=${task_cause[task]-}
    [[ -n ${task_awaits[task]-} ]] && cause=${task_cause[${position[${task_awaits[task]}]}]-}
    [[ -z $cause || $found == *"$cause"* ]] || found+=${found:+,}$cause
  done
}

# give_up ADDON STATE CAUSES
give_up() {
  local task
  causes[$1]=$(explain "[$3]")
  settle "$1" "$2"
  for task in "${!task_id[@]}"; do
    [[ ${task_addon[task]} == "$1" ]] && abandon "$task" "$1"
  done
}

handle_event() {
  local verb=$1 task=$2 detail=$3
  [[ -n ${task_pid[task]-} ]] || return 0
  case $verb:$detail in
    awaiting:*) task_awaits[task]=$detail ;;
    waiting:*)
      task_cause[task]=$detail task_awaits[task]=
      [[ $detail == *'has not answered yet'* ]] || log "${task_id[task]}: waiting $detail"
      ;;
    exited:0) end_task "$task" ;;
    *)
      [[ -n ${task_addon[task]} ]] || abort failed "${task_cause[task]-}"
      give_up "${task_addon[task]}" failed "${task_cause[task]-}"
      ;;
  esac
}

# A script that is about to be stopped cannot tell of its output itself.
report_unfinished_script() {
  local task output_end
  for task in "${!task_pid[@]}"; do
    [[ ${task_addon[task]} == "$1" && -s $RUN/answers/$task.output ]] || continue
    log_output
    quote "is still running"$'\n'"$output_end"
    task_cause[task]="{\"object\":\"script\",\"message\":$quoted}"
  done
}

expire_clocks() {
  local addon found
  for addon in "${!deadline[@]}"; do
    if ((now >= ${deadline[$addon]-now + 1})); then
      report_unfinished_script "$addon"
      find_causes "$addon"
      give_up "$addon" timeout "$found"
    fi
  done
}

start_first_tasks() {
  local task
  tick
  for task in "${!task_id[@]}"; do ((unmet[task])) || startable+=("$task"); done
  start_tasks
}

# Handles all that the tasks have said, or waits a moment for them to say something.
handle_events() {
  local verb task detail
  tick
  expire_clocks
  start_tasks
  if ! read -rt 0 -u "$events"; then
    # A timed read could end within a line and lose it, so this one takes only its leading space.
    IFS= read -rN 1 -t 0.5 -u "$events" verb || return 0
  fi
  while read -rt 0 -u "$events" && read -ru "$events" verb task detail; do
    tick
    handle_event "$verb" "$task" "$detail"
    start_tasks
  done
}
