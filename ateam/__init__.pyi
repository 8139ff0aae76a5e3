# What editors and type checkers see of the names that `__init__.py` loads on first use.
from ateam.errors import AteamError as AteamError
from ateam.errors import InputError as InputError
from ateam.errors import RunError as RunError
from ateam.estimators.c45 import C45Classifier as C45Classifier
from ateam.estimators.clusterer import KernelFuzzyCMeans as KernelFuzzyCMeans
from ateam.estimators.forests import ExtendedSpaceForestClassifier as ExtendedSpaceForestClassifier
from ateam.estimators.forests import FastRotationForestClassifier as FastRotationForestClassifier
from ateam.estimators.forests import RotationForestClassifier as RotationForestClassifier
from ateam.estimators.selectors import CNNSelector as CNNSelector
from ateam.estimators.selectors import DROP3Selector as DROP3Selector
from ateam.estimators.selectors import DROP4Selector as DROP4Selector
from ateam.estimators.selectors import ENNSelector as ENNSelector
from ateam.estimators.selectors import IB2Selector as IB2Selector
from ateam.estimators.selectors import SNNSelector as SNNSelector
from ateam.models.export import export_model as export_model
from ateam.tables.read import read_table as read_table
from ateam_launch.estimators.classifier import ATeamClassifier as ATeamClassifier
from ateam_launch.estimators.persistence import load_model as load_model
from ateam_launch.estimators.persistence import save_model as save_model
from ateam_launch.estimators.regressor import ATeamRegressor as ATeamRegressor
from ateam_launch.estimators.selector import ATeamSelector as ATeamSelector

__version__: str
