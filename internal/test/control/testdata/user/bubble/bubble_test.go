package bubble

import (
	"fmt"
	"testing"
	"testing/synctest"
)

func TestSynctest(t *testing.T) {
	fmt.Println("source=original")
	synctest.Test(t, func(*testing.T) {})
}
