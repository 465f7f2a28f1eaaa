"""A process that outlives a killed training command, and ends the runs that it left running."""

import sys

if __name__ == "__main__":
    sys.stdin.read()  # Returns when the command's end of the pipe closes, however that happens.

    from faceexpr.runs.project import Project
    from faceexpr.runs.tracking import end_abandoned_runs

    end_abandoned_runs(Project(sys.argv[1]), "attempt", sys.argv[2])
