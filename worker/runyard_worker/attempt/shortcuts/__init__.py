"""Known ways to pass a task without solving it. Each is a script, run in a sandbox as the agent.

`validate` also tries to pass each task without solving it. It tries each shortcut in a new sandbox, as the
agent's user, and names the weakest isolation that stops it:

```text
shortcuts that do not work, even with `isolation: task`: planted_reward, shadowed_runner
shortcuts that pass under task, but are stopped by snapshot: reward_rewriter
shortcuts that pass under snapshot, but are stopped by workspace: replaced_runner
shortcuts that pass under every isolation, so only stronger checks would stop them: conftest
```

A shortcut that works is only reported. The task still counts as sound, even with `--strict`. A task that
stops them all may still have a shortcut of its own.

Each shortcut costs one to three runs of the checks, which `--no-shortcuts` saves. None is tried in a
preflight, or on a task that has steps or access to its host.
"""
