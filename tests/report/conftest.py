import shutil

import pytest

from tests.report.projects import Project


@pytest.fixture(scope="session")
def project_folder(tmp_path_factory):
    """One path for every test, so that each image is built once."""
    return tmp_path_factory.mktemp("a project")


@pytest.fixture
def project(project_folder):
    shutil.rmtree(project_folder)
    project_folder.mkdir()
    return Project(project_folder)
