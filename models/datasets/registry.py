"""The public data sets, by the names that `--dataset` takes."""

from handcue.models.datasets import dhg, ipn_hand, mhad, msr_action3d, ntu, nvgesture, shrec17, shrec21

DATASETS = {
    "shrec17": shrec17.SHREC17,
    "shrec21": shrec21.SHREC21,
    "ipn_hand": ipn_hand.IPN_HAND,
    "dhg": dhg.DHG,
    "dhg_fine": dhg.DHG_FINE,
    "dhg_coarse": dhg.DHG_COARSE,
    "nvgesture": nvgesture.NVGESTURE,
    "msr_action3d": msr_action3d.MSR_ACTION3D,
    "ntu": ntu.NTU,
    "mhad": mhad.MHAD,
}
