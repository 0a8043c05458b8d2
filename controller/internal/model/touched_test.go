package model

import (
	"strconv"
	"testing"
)

func TestABurstInALargeSwarmIsReadInBatches(t *testing.T) {
	var pending touched
	for i := range 70 {
		pending.add(strconv.Itoa(i), 10_000)
	}
	pending.add("0", 10_000)
	if pending.all {
		t.Fatal("70 of 10,000 services called for a whole listing")
	}
	if ids, generation := pending.take(); len(ids) != 50 || ids[0] != "0" || generation != 50 {
		t.Errorf("first %v, up to generation %d; want the oldest 50, up to 50", ids, generation)
	}
	if ids, generation := pending.take(); len(ids) != 20 || generation != 71 {
		t.Errorf("then %v, up to generation %d; want the other 20, up to 71", ids, generation)
	}
}

func TestABurstInASmallSwarmListsEverything(t *testing.T) {
	var pending touched
	for i := range 70 {
		pending.add(strconv.Itoa(i), 100)
	}
	if !pending.all {
		t.Error("70 of 100 services did not call for a whole listing")
	}
	if ids, generation := pending.take(); len(ids) != 0 || generation != 70 || pending.all {
		t.Errorf("got %v, up to generation %d; want none, up to 70", ids, generation)
	}
}
