"""Small datasets for training tests. DataLoader workers import this module to unpickle them."""

import numpy as np

from handcue.models.training.base_module import SeededDataset


class RandomVectors(SeededDataset):
    pickle_count = 0

    def __len__(self):
        return 16

    def __getitem__(self, index):
        return (np.random.default_rng([self.epoch, index]).standard_normal(10, np.float32),)

    def __getstate__(self):
        self.pickle_count += 1
        return self.__dict__
