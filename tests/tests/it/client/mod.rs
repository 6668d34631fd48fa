//! The client, the testing kit, and A2A between a client and a server.

mod test_kit;
