// Each request queues a job.
const express = require('express')
const { Queue } = require('bullmq')
const { Judoscale, middleware } = require('judoscale-express')
// The web service reports the queues too, since workers at zero cannot.
require('judoscale-bullmq')

const connection = { host: 'redis' }
const mail = new Queue('mail', { connection })

const app = express()
app.use(middleware(new Judoscale({ redis: connection })))
app.get('/', async (request, response) => {
  const job = await mail.add('welcome', {}, { removeOnComplete: true })
  response.send(`Queued job ${job.id}\n`)
})

const server = app.listen(8080)
process.on('SIGTERM', () => server.close(() => process.exit()))
