from .dataset import Dataset as Dataset
from .errors import InputError as InputError
from .loading import load_dataset as load_dataset
from .model_file import load_model as load_model
from .ray_backend.actors import ray_actors as ray_actors
from .tables.filling import fill_table as fill_table
from .tables.predicting import predict_table as predict_table
