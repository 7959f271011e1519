# Completion for rackwake. The program is asked each time, so this outlasts an upgrade.

function __rackwake_complete
    set -l program (commandline -opc)[1]
    set program (string replace -r '^~' -- $HOME $program)
    type -q -- $program; or return
    set -l reply ($program __complete (commandline -cp | string collect) 2>/dev/null)
    set -l lead "$reply[2]"
    set -l value (commandline -ct | string sub -s (math (string length -- $lead) + 1))
    switch "$reply[1]"
        case files
            # A command that has no completions of its own gets files.
            string join \n -- $lead(complete -C "__rackwake_files $value")
        case dirs
            string join \n -- $lead(__fish_complete_directories "$value" '')
        case words
            string join \n -- $lead$reply[3..]
    end
end

complete -c rackwake -f -a '(__rackwake_complete)'
