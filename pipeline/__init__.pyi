from .dataset import Dataset as Dataset
from .errors import InputError as InputError
from .loading import load_dataset as load_dataset
from .ray_backend.actors import ray_actors as ray_actors
