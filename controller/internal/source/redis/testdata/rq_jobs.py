"""Drives RQ for the tests: add QUEUE COUNT DELAY, work QUEUE or pause QUEUE. A job lasts an hour."""
import os
import sys
from datetime import timedelta

from redis import Redis
from rq import Queue, Worker
from rq.suspension import suspend

verb, name, *numbers = sys.argv[1:]
redis = Redis.from_url(os.environ["REDIS_URL"])
queue = Queue(name, connection=redis, default_timeout=7200)

if verb == "work":
    os.setsid = os.setpgrp = lambda: None  # the job's process must end with the worker's group
    Worker([queue], connection=redis).work()
elif verb == "pause":
    suspend(redis)
else:
    count, delay = map(int, numbers)
    for _ in range(count):
        if delay:
            queue.enqueue_in(timedelta(seconds=delay), "time.sleep", 3600)
        else:
            queue.enqueue("time.sleep", 3600)
