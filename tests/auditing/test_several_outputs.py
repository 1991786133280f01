import pytest
import torch
from torch import nn

import shortcutlab as sl

RNG = torch.Generator().manual_seed(0)
Y, SITE = torch.randint(2, (2, 600), generator=RNG)
X = torch.stack([2 * Y - 1 + torch.randn(600, generator=RNG), 2.0 * SITE - 1], 1)


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.site, self.fc = nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False)
        self.site.weight.data = torch.tensor([[0, -1.0], [0, 1]])
        self.fc.weight.data = torch.tensor([[-1.0, 0], [1, 0]])

    def forward(self, x):
        return self.site(x), self.fc(x)


class WithEmbeddings(TwoHeads):
    def forward(self, x):
        return self.fc(x), x.repeat(1, 4)


def test_a_named_head_chooses_among_the_outputs():
    model = TwoHeads()
    assert sl.audit(model, X, y=Y, attribute=SITE, head="fc").verdict == "no_reliance"
    fixed = sl.repair(model, X, y=Y, attribute=SITE, head="fc").apply(model)
    assert fixed.site.weight.equal(model.site.weight)
    assert not fixed.fc.weight.equal(model.fc.weight)


def test_a_guess_among_outputs_names_its_layer():
    with pytest.warns(UserWarning, match="several outputs.* 'site'"):
        sl.audit(TwoHeads(), X, y=Y, attribute=SITE)


@pytest.mark.filterwarnings("error")
def test_logits_before_embeddings_need_no_warning():
    assert sl.audit(WithEmbeddings(), X, y=Y, attribute=SITE).verdict == "no_reliance"


def test_a_named_layer_before_the_logits_only_chooses_the_embeddings():
    class Projected(TwoHeads):
        def forward(self, x):
            z = self.site(x)
            return self.fc(x) + z.square() / 10, z

    assert sl.audit(Projected(), X, y=Y, attribute=SITE, head="site").accuracy > 0.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", [lambda z: z.softmax(1), lambda z: z.log_softmax(1)])
def test_logits_before_their_own_probabilities_need_no_warning(ending):
    class WithProbabilities(TwoHeads):
        def forward(self, x):
            return self.fc(x), ending(self.fc(x))

    assert sl.audit(WithProbabilities(), X, y=Y, attribute=SITE).verdict == "no_reliance"


class TokensFirst(TwoHeads):
    def forward(self, x):
        return self.site(x)[:, None].repeat(1, 3, 1), self.fc(x)


def test_logits_after_features_of_tokens_are_read_once_their_layer_is_named():
    found = sl.audit(TokensFirst(), X, y=Y, attribute=SITE, head="fc")
    assert found.verdict == "no_reliance"
    for head in (None, "site"):
        with pytest.raises(sl.InputError, match=r"tokens or pixels.* with head="):
            sl.audit(TokensFirst(), X, y=Y, attribute=SITE, head=head)
