package fakeengine

// WriteWithoutUpdate is the moment after a write, held still: old tasks run on, and Swarm shows no update.
func (s *Service) WriteWithoutUpdate() {
	defer s.engine.lock()()
	s.store(s.spec)
}
