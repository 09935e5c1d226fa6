"""What the steps work with: the job, the basis, blocks, and the problems that go to the solver."""
