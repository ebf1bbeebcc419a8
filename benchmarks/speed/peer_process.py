"""Runs in the peers' environment: one store, driven by a line of JSON for each call."""

import json
import os
import sys
import time
from collections import defaultdict
from pathlib import Path
from uuid import uuid4

import numpy as np

TOP = 10
BATCH = 2000


class Mem0:
    """The default local set-up: Qdrant inside the process, and a history in SQLite."""

    def __init__(self, folder, width):
        from mem0 import Memory

        unused = {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9/v1"}  # never called
        qdrant = {"path": str(folder / "qdrant"), "embedding_model_dims": width}
        self.memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
                "llm": {"provider": "openai", "config": unused},
                "embedder": {"provider": "openai", "config": unused},
            }
        )
        self.memory.embedding_model = self
        self.vector = None

    def embed(self, text, action=None):
        return self.vector

    def add(self, customers, texts, vectors):
        for customer, text, vector in zip(customers, texts, vectors, strict=True):
            self.vector = vector
            self.memory.add(text, user_id=customer, infer=False)

    def preload(self, customers, texts, vectors):
        """Straight into its vector store, since `add` would take many minutes."""
        payloads = [{"user_id": c, "data": t} for c, t in zip(customers, texts, strict=True)]
        self.memory.vector_store.insert(vectors, payloads, [str(uuid4()) for _ in texts])

    def search(self, customer, text, vector):
        self.vector = vector
        return self.memory.search(text, filters={"user_id": customer}, top_k=TOP)["results"]

    def delete(self, customer):
        self.memory.delete_all(user_id=customer)


class ChromaFiltered:
    def __init__(self, folder, width):
        import chromadb

        settings = chromadb.Settings(anonymized_telemetry=False)
        self.client = chromadb.PersistentClient(folder, settings=settings)
        self.collections = {}

    def collection(self, name):
        if name not in self.collections:
            self.collections[name] = self.client.create_collection(
                name, embedding_function=None, metadata={"hnsw:space": "ip"}
            )
        return self.collections[name]

    def add(self, customers, texts, vectors):
        ids, owners = [str(uuid4()) for _ in texts], [{"customer": each} for each in customers]
        self.collection("all").add(ids, vectors, owners, texts)

    def preload(self, customers, texts, vectors):
        self.add(customers, texts, vectors)

    def search(self, customer, text, vector):
        found = self.collection("all").query([vector], n_results=TOP, where={"customer": customer})
        return found["documents"][0]

    def delete(self, customer):
        self.collection("all").delete(where={"customer": customer})


class ChromaApart(ChromaFiltered):
    def add(self, customers, texts, vectors):
        rows = defaultdict(list)
        for customer, text, vector in zip(customers, texts, vectors, strict=True):
            rows[customer].append((str(uuid4()), vector, text))
        for customer, theirs in rows.items():
            ids, embeddings, documents = map(list, zip(*theirs, strict=True))
            self.collection(customer).add(ids, embeddings, documents=documents)

    def search(self, customer, text, vector):
        return self.collection(customer).query([vector], n_results=TOP)["documents"][0]

    def delete(self, customer):
        self.client.delete_collection(customer)


def main(kind, folder, chunks):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    rows = json.loads(Path(chunks).with_suffix(".json").read_text())
    vectors = np.load(Path(chunks).with_suffix(".npy"))
    kinds = {each.__name__: each for each in (Mem0, ChromaFiltered, ChromaApart)}
    store = kinds[kind](Path(folder), vectors.shape[1])
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        call, started, found = getattr(store, name), time.process_time(), None
        if name in ("add", "preload"):
            for start in range(0, len(rows), BATCH):
                customers, texts = map(list, zip(*rows[start : start + BATCH], strict=True))
                call(customers, texts, vectors[start : start + BATCH].tolist())
        else:
            found = call(*arguments)
        print(json.dumps([time.process_time() - started, len(found or ())]), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
