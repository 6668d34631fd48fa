mod aftermath;
mod orders;
mod stored;
mod wallet;
