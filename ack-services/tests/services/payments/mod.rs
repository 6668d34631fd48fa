mod aftermath;
mod orders;
