"""The choice of device and precision, on stand-ins for hardware that is not here."""

from types import SimpleNamespace

import pytest
import torch

import fftutorial as ff

BUILT_FOR = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(capability, built_for=BUILT_FOR, amd_name=None):
        answers = {
            "is_available": True,
            "device_count": 1,
            "get_arch_list": built_for,
            "get_device_capability": capability,
            "get_device_name": "stand-in card",
            "get_device_properties": SimpleNamespace(gcnArchName=amd_name),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        monkeypatch.setattr(torch.version, "hip", amd_name and "7.0")

    return plug_in


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (12, 0), (13, 0)])
def test_a_supported_card_is_chosen(plug_in, capability):
    plug_in(capability)
    assert ff.choose_device().type == "cuda" and ff.choose_device("cpu").type == "cpu"


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (11, 0)])
def test_an_unsupported_card_is_passed_over_aloud_or_refused(plug_in, capability):
    plug_in(capability)
    with pytest.warns(UserWarning, match="using the CPU.* not built for the stand-in card"):
        assert ff.choose_device().type == "cpu"
    with pytest.raises(ValueError, match="not built for the stand-in card"):
        ff.choose_device("cuda")


def test_mps_is_used_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert ff.choose_device().type == "cpu" and ff.choose_device("mps").type == "mps"


@pytest.mark.parametrize("on_mps", [False, True])
def test_convolutions_avoid_channels_last_on_mps(monkeypatch, on_mps):
    network, contiguous = ff.ConvNetwork(3 * 8 * 8, 2, ff.CONV.but(widths=(4, 4), pool=(0,))), []
    for layer in network.layers:
        layer.batch_norm.register_forward_pre_hook(
            lambda _, inputs: contiguous.append(inputs[0].is_contiguous())
        )
    monkeypatch.setattr(torch.Tensor, "is_mps", on_mps, raising=False)
    network.goodness(torch.rand(5, 3 * 8 * 8))
    assert contiguous == [on_mps, on_mps]


@pytest.mark.parametrize(
    ("capability", "amd_name", "dtype"),
    [
        ((7, 5), None, torch.float32),
        ((8, 0), None, torch.bfloat16),
        ((9, 0), "gfx906:sramecc+:xnack-", torch.float32),
        ((9, 0), "gfx90a:sramecc+:xnack-", torch.bfloat16),
        ((10, 3), "gfx1030", torch.float32),
        ((11, 0), "gfx1100", torch.bfloat16),
    ],
)
def test_a_gpu_uses_bfloat16_only_where_native(plug_in, capability, amd_name, dtype):
    plug_in(capability, ["gfx906", "gfx1030"] if amd_name else BUILT_FOR, amd_name)
    assert ff.choose_dtype(ff.choose_device()) == dtype


@pytest.mark.parametrize(("native", "dtype"), [(False, torch.float32), (True, torch.bfloat16)])
def test_a_cpu_uses_bfloat16_only_where_native(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert ff.choose_dtype(torch.device("cpu")) == dtype
