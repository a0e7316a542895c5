"""The engine's definitions in plain transformers, one sentence at a time."""

import torch
import transformers


def row(text, name):
    start = text.index(name)
    return {"text": text, "start": start, "end": start + len(name)}


class PlainModel:
    def __init__(self, folder, causal=False, dtype=torch.float32):
        loader = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
        self.model = loader.from_pretrained(folder, dtype=dtype).eval().requires_grad_(False)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.causal = causal

    def tokens(self, text, start=None, end=None):
        encoded = self.tokenizer(text, return_offsets_mapping=True)
        offsets = enumerate(encoded["offset_mapping"])
        span = [i for i, (a, b) in offsets if start is None or (a < end and b > start)]
        return encoded["input_ids"], span

    def vector(self, sentence, layers=None, pooling="mean"):
        return self.vector_of(*self.tokens(**sentence), layers, pooling)

    def vector_of(self, ids, span, layers=None, pooling="mean"):
        states = self.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        chosen = states[1:][-4:] if layers is None else [states[layer] for layer in layers]
        pieces = torch.stack(chosen).mean(0)[0, span]
        return {"mean": pieces.mean(0), "first": pieces[0], "last": pieces[-1]}[pooling].numpy()

    def chances(self, ids, span, shown):
        """Log-probabilities of the piece that follows those `shown`."""
        if self.causal:
            inputs, place = ids[: span[0]] + shown, -1
        else:
            masks = [self.tokenizer.mask_token_id] * (len(span) - len(shown))
            inputs, place = ids[: span[0]] + shown + masks + ids[span[-1] + 1 :], span[len(shown)]
        return self.model(torch.tensor([inputs])).logits[0, place].log_softmax(0)

    def predict(self, sentence):
        ids, span = self.tokens(**sentence)
        if self.causal and span[0] == 0:
            return {"prediction": None, "correct": None, "log_prob": None, "pieces": len(span)}
        own, guessed, log_prob = [ids[place] for place in span], [], 0.0
        for step, token in enumerate(own):
            log_prob += self.chances(ids, span, own[:step])[token].item()
            guessed.append(self.chances(ids, span, guessed).argmax().item())
        prediction, wanted = (self.tokenizer.decode(t).strip() for t in (guessed, own))
        return {
            "prediction": prediction,
            "correct": prediction == wanted,
            "log_prob": log_prob,
            "pieces": len(span),
        }
