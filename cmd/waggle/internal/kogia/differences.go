package kogia

// differences are those that belong to no line of the file.
func (m *importer) differences() []string {
	list := []string{
		"Waggle sizes for the average of each scale_rate, and needs coverage of its samples, as kogia's README says. " +
			"kogia's code sizes for the level that this share of the samples reach, so it ignores a short burst that Waggle answers.",
		"A queue or broker that cannot be read holds the count. kogia reads it as empty, and scales in.",
		"With management= on the source, unacknowledged messages count too. kogia counts only those that are ready.",
	}
	if m.toZero {
		list = append(list,
			"A service at 0 wakes at the first message. kogia waits for scale_rate and upscale_delay.",
			"The last replica stays while it may have a job; kogia stops it once no message is ready. "+
				"To reach 0, add the option management=http://HOST:15672 to the source, "+
				"or accept kogia's risk with autoscale.queue.zero=blind.")
	}
	if m.aboveZero {
		list = append(list, "A service with a min above 0 that someone scales to 0 stays there. kogia starts it again.")
	}
	return append(list,
		"min and max are enforced at once, and a count that a deploy has reset is restored. kogia waits for its delays.",
		"Nothing is written during an update, and nothing grows while Swarm cannot place a replica. kogia writes regardless.",
		"The delays outlast a restart of Waggle. kogia forgets them.")
}
