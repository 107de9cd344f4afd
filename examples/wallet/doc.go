// Package wallet keeps prepaid credit on a double-entry ledger. It is written as
// production code is, and imports nothing of Settle.
//
// Money moves between an account's buckets, and each move is one ledger entry:
//
//	Outside --grant--> Available --reserve--> Held --capture--> Spent
//	                     ^   ^                 |                  |
//	                     |   +-----release-----+                  |
//	                     +-----------------refund-----------------+
//
// Its test, wallet_test.go, lets requests on one account overlap and checks that
// they are linearizable.
package wallet
