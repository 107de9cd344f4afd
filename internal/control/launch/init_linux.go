package launch

func init() {
	if args := split(readFile("/proc/self/cmdline"), 0); len(args) > 0 {
		ReplaceProcess(args)
	}
}
