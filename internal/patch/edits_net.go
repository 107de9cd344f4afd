package patch

// listNetworkEdits returns the edits that route a simulation's sockets and name lookups
// to its network. They touch only files that Unix and Windows builds have in common.
func listNetworkEdits() map[string][]edit {
	// unlessSimulated is a condition that holds where the caller may use the host's kernel.
	const unlessSimulated = " && settleGetNetwork() == nil"
	inSimulation := func(in, result string) edit {
		return first(in, "if network := settleGetNetwork(); network != nil { return "+result+" }")
	}
	withoutRecords := func(in, name, zeroValues string) edit {
		return first(in, "if _, simulated := r.settleLookUp(\"ip\", "+name+"); simulated { return "+zeroValues+", settleNotFound("+name+") }")
	}
	listener := []edit{replace("", "ln.fd.accept()", "ln.fd.settleAccept()"), replace("", "ln.fd.dup()", "ln.fd.settleDup()")}

	return map[string][]edit{
		// A bubble carries its network, so no goroutine outside the bubble can reach that.
		"runtime/synctest.go": {field("synctestBubble", "settleNetwork any")},

		"net/sock_posix.go": {first("socket",
			"if fd, err := settleOpenSocket(ctx, net, family, sotype, ipv6only, laddr, raddr, ctrlCtxFn); fd != nil || err != nil { return fd, err }")},
		"net/fd_posix.go": {
			field("netFD", "settle *settleFD; settleIsExternal bool"),
			first("netFD.setAddr", "fd.settleIsExternal = settleGetNetwork() != nil"),
			first("netFD.Read", "if fd.settleIsExternal && len(p) > 0 { fd.settleAwaitExternal() }"),
			replace("", "fd.pfd.", "fd.settleGetIO().").occurring(19),
		},
		"net/rawconn.go": {
			replace("", "c.fd.pfd.Raw", "c.fd.settleGetIO().Raw").occurring(3),
			// Package os passes the result to splice and sendfile, which need system descriptors.
			replace("rawConn.PollFD", "!c.ok()", "!c.ok() || c.fd.settle != nil"),
		},
		"net/tcpsock_posix.go": append([]edit{
			first("TCPConn.readFrom", "if settleGetNetwork() != nil { return genericReadFrom(c, r) }"),
			first("TCPConn.writeTo", "if settleGetNetwork() != nil { return genericWriteTo(c, w) }"),
		}, listener...),
		"net/unixsock_posix.go": listener,
		"net/net.go": {
			replace("conn.File", "c.fd.dup()", "c.fd.settleDup()"),
			before("Buffers.WriteTo", "return wv.writeBuffers(v)", "if n, err, handled := settleWriteBuffers(w, v); handled { return n, err }"),
		},
		"internal/poll/fd_poll_runtime.go": {field("pollDesc", "settleSetOption func(level, name, value int) error")},
		"internal/poll/sockopt.go": {
			first("FD.SetsockoptInt", "if set := fd.pd.settleSetOption; set != nil { return set(level, name, arg) }"),
			first("FD.SetsockoptLinger", "if set := fd.pd.settleSetOption; set != nil { return set(level, name, settleGetLingerSeconds(l)) }"),
		},

		// What the host's kernel supports must not change a run.
		"net/dial.go": {
			replace("", "sd.MultipathTCP()", "sd.MultipathTCP()"+unlessSimulated),
			replace("", "sl.MultipathTCP()", "sl.MultipathTCP()"+unlessSimulated),
		},
		"net/ipsock.go": {inSimulation("supportsIPv4map", "true")},
		"net/interface.go": {
			inSimulation("Interfaces", "settleListInterfaces(), nil"),
			inSimulation("InterfaceAddrs", "settleListAddresses(network, nil), nil"),
			inSimulation("InterfaceByIndex", "settleFindInterface(func(i Interface) bool { return i.Index == index })"),
			inSimulation("InterfaceByName", "settleFindInterface(func(i Interface) bool { return i.Name == name })"),
			before("Interface.Addrs", "ifat, err :=", "if network := settleGetNetwork(); network != nil { return settleListAddresses(network, ifi), nil }"),
			before("Interface.MulticastAddrs", "ifat, err :=", "if settleGetNetwork() != nil { return nil, nil }"),
		},

		// These precede getaddrinfo, which opens sockets of its own, and the resolver's
		// singleflight group, which all runs share.
		"net/lookup.go": {
			before("Resolver.lookupIPAddr", "resolverFunc := r.lookupIP",
				"if addresses, simulated := r.settleLookUp(network, host); simulated { return settleFinishLookup(trace, host, addresses) }"),
			before("Resolver.LookupHost", "return r.lookupHost(",
				`if addresses, simulated := r.settleLookUp("ip", host); simulated { return settleFormatAddresses(host, addresses) }`),
			first("Resolver.LookupCNAME", `if addresses, simulated := r.settleLookUp("ip", host); simulated { return settleGetCanonicalName(host, addresses) }`),
			first("Resolver.LookupAddr", "if names, err, simulated := r.settleLookUpAddress(addr); simulated { return names, err }"),
			withoutRecords("Resolver.LookupSRV", "name", `"", nil`),
			withoutRecords("Resolver.LookupMX", "name", "nil"),
			withoutRecords("Resolver.LookupNS", "name", "nil"),
			withoutRecords("Resolver.LookupTXT", "name", "nil"),
			replace("LookupTXT", "DefaultResolver.lookupTXT", "DefaultResolver.LookupTXT"),
		},

		// Each process has its own pool of connections.
		"net/http/roundtrip.go": {replace("Transport.RoundTrip", "t.roundTrip(", "t.settleGetInstance().roundTrip(")},
		"net/http/transport.go": {
			field("Transport", "settle settleTransportState"),
			first("Transport.tryPutIdleConn", "if settleIsExternal(pconn.conn) { return errKeepAlivesDisabled }"),
			first("Transport.CancelRequest", "t = t.settleGetInstance()"),
			replace("", "CloseIdleConnections() {", "CloseIdleConnections() { "+
				"for _, instance := range t.settleListInstances() { instance.settleCloseIdleConnections() } }; func (t *Transport) settleCloseIdleConnections() {"),
			first("ProxyFromEnvironment", "if network := settleGetNetwork(); network != nil && network.IsIsolated() { return nil, nil }"),
		},
	}
}
