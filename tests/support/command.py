import subprocess
import sys

ASKTWICE = (sys.executable, "-m", "asktwice")


def asktwice(*arguments, **options):
    """Run the command as a user would."""
    return subprocess.run([*ASKTWICE, *map(str, arguments)], capture_output=True, text=True, **options)
