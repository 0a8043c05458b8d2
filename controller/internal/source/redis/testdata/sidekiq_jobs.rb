# Drives Sidekiq for the tests: add QUEUE COUNT DELAY, or work QUEUE. A job never ends.
require "sidekiq"

class Endless
  include Sidekiq::Worker
  def perform = sleep
end

unless Sidekiq.server?
  verb, queue, count, delay = ARGV
  exec "sidekiq", "-r", File.expand_path(__FILE__), "-q", queue, "-c", "1" if verb == "work"
  count.to_i.times { Endless.set(queue: queue).perform_in(delay.to_i) }
end
