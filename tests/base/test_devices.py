from typing import get_args

from triage.base import devices
from triage.base.profile import PYTORCH
from workers.devices.inventory import VENDORS


def test_every_family_but_the_cpu_has_a_row():
    assert {"cpu", *devices.ACCELERATORS} == set(get_args(devices.Family))


def test_every_family_with_a_mask_has_a_vendor_whose_masks_the_table_knows():
    with_masks = {row.name for row in devices.ACCELERATORS.values() if row.mask_pattern}
    assert {vendor.family for vendor in VENDORS} == with_masks
    assert all(devices.is_device_mask(name) for vendor in VENDORS for name in vendor.masks_read)


def test_rocm_runs_the_tests_that_say_cuda():
    assert devices.families_running("cuda") == ("cuda", "rocm")
    assert devices.families_running("xpu") == ("xpu",)


def test_inherited_variables_keep_the_order_that_stored_digests_have():
    assert " ".join(PYTORCH.host_variables) == (
        "LD_LIBRARY_PATH CC CXX CUDA_HOME CUDA_PATH ROCM_HOME ROCM_PATH *_VISIBLE_DEVICES "
        "ZE_AFFINITY_MASK ONEAPI_* CMPLR_ROOT OCL_ICD_* OPENBLAS_CORETYPE OPENBLAS_L2_SIZE"
    )
