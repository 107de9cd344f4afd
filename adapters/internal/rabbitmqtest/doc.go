// Package rabbitmqtest compares fakequeue's RabbitMQQuorum profile with a real RabbitMQ
// server. It has only tests.
//
// They are skipped unless SETTLE_RABBITMQ is set. They then start the rabbitmq-server and
// epmd that are on the PATH, on free loopback ports and with a temporary data directory.
package rabbitmqtest
