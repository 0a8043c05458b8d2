// Does ten jobs at once, each of which takes a second.
const { setTimeout: sleep } = require('node:timers/promises')
const { Worker } = require('bullmq')

const worker = new Worker('mail', () => sleep(1000), { connection: { host: 'redis' }, concurrency: 10 })

// Swarm picks the task that goes, so finish the jobs in hand.
process.on('SIGTERM', () => worker.close().then(() => process.exit()))
