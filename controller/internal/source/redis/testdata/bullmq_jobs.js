// Drives BullMQ for the tests: add QUEUE COUNT DELAY [PRIORITY], work QUEUE, finish QUEUE COUNT,
// fail QUEUE or pause QUEUE. Under work, a job never ends.
const { Queue, Worker } = require(process.env.BULLMQ)

const [verb, name, count, delay, priority] = process.argv.slice(2)
const options = { connection: { host: '127.0.0.1', port: +process.env.PORT }, prefix: process.env.PREFIX || 'bull' }

async function main() {
  if (verb === 'work') return new Worker(name, () => new Promise(() => {}), options)
  const queue = new Queue(name, options)
  const worker = new Worker(name, null, { ...options, autorun: false })
  if (verb === 'add') {
    const opts = { delay: delay * 1000, priority: +(priority ?? 0), attempts: 2 }
    await queue.addBulk(Array.from({ length: +count }, () => ({ name: 'job', data: {}, opts })))
  }
  for (let i = 0; verb === 'finish' && i < count; i++) {
    await (await worker.getNextJob('token')).moveToCompleted('', 'token', false)
  }
  if (verb === 'fail') await (await worker.getNextJob('token')).moveToFailed(new Error('failed'), 'token', false)
  if (verb === 'pause') await queue.pause()
  process.exit(0)
}

main()
