# Runs to sim.stopDebugger, and selects the frame that is at its file and line. That
# is on another goroutine if the event's task is just being given the turn.

def frame_at(goroutine, file, line):
    for i, frame in enumerate(stacktrace(goroutine, 100).Locations):
        if frame.Location.File == file and frame.Location.Line == line:
            return i
    return None

def main():
    dlv_command("continue")
    now = state().State
    if not now.CurrentThread.Function or not now.CurrentThread.Function.Name_.endswith("/sim.stopDebugger"):
        return
    file, line = eval(None, "file").Variable.Value, eval(None, "line").Variable.Value
    here = now.SelectedGoroutine.ID
    for goroutine in [here] + [g.ID for g in goroutines().Goroutines]:
        frame = frame_at(goroutine, file, line)
        if frame != None:
            if goroutine != here:
                dlv_command("goroutine %d" % goroutine)
            dlv_command("frame %d" % frame)
            return
