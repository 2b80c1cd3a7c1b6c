"""faulty.py FOLDER COMMAND...: runs the command, but fails a shard's load as a file in FOLDER asks.

kill-before.N and kill-after.N kill the calling task once, either side of the commit of shard N. down.N fails every commit of it.
twin.N runs its commit twice at once, as a speculative task would. Spark starts those only on another host, so never in these tests.
"""
import filecmp
import os
import signal
import subprocess
import sys

folder, *command = sys.argv[1:]
commits = 'load' in command and '--dry-run' not in command
shard = next((word.removeprefix('--shard=').split('/')[0] for word in command if word.startswith('--shard=')), None)


def asked(fault):
    return commits and os.path.exists(os.path.join(folder, f'{fault}.{shard}'))


def kill_task_if(fault):
    if asked(fault):
        os.remove(os.path.join(folder, f'{fault}.{shard}'))
        os.kill(os.getppid(), signal.SIGKILL)
        sys.exit(1)


def run_twins():
    os.remove(os.path.join(folder, f'twin.{shard}'))
    output = next(word.removeprefix('--output=') for word in command if word.startswith('--output='))
    other = os.path.join(os.path.dirname(output), 'twin.parquet')
    twins = [subprocess.Popen([word.replace(output, path) for word in command]) for path in (output, other)]
    statuses = [twin.wait() for twin in twins]
    if statuses != [0, 0] or not filecmp.cmp(output, other, shallow=False):
        # Spark's own retry must not hide this.
        open(os.path.join(folder, f'down.{shard}'), 'w').close()
        sys.exit(f'The twins disagree; they ended with {statuses}.')
    return 0


if asked('down'):
    sys.exit('The storage of this shard is down.')
kill_task_if('kill-before')
status = run_twins() if asked('twin') else subprocess.call(command)
kill_task_if('kill-after')
sys.exit(status)
