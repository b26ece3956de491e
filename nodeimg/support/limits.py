"""How much input nodeimg takes."""

from nodeimg.support.errors import Location, NodeimgError

MAX_SOURCE_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 200
MAX_OBJECTS = 20_000
# A chart may print many empty documents for each object.
MAX_DOCUMENTS = 10 * MAX_OBJECTS
# Keys, values and brackets in one source. 20,000 Deployments have about half as many.
MAX_VALUES = 5_000_000
# The API server takes no larger request.
MAX_OBJECT_BYTES = 3 * 1024 * 1024


def too_large(at: Location) -> NodeimgError:
    return NodeimgError(
        "is larger than 64 MiB, the limit for one source", "Split it into several files.", at=at
    )


def too_large_object(at: Location) -> NodeimgError:
    return NodeimgError(
        "an object here is larger than the 3 MiB that the API server takes",
        "Split it, or put the data in an image or under `files`.",
        at=at,
    )


def too_deep(at: Location) -> NodeimgError:
    return NodeimgError(
        f"is nested more than {MAX_DEPTH} levels deep, which is the limit",
        "Flatten it, or hold the deep part in a string.",
        at=at,
    )


def too_many(at: Location) -> NodeimgError:
    return NodeimgError(
        f"brings the number of objects above {MAX_OBJECTS:,}, which is the limit",
        "Bake fewer objects, and apply the rest once the cluster is up.",
        at=at,
    )


def too_many_documents(at: Location) -> NodeimgError:
    return NodeimgError(
        f"holds more than {MAX_DOCUMENTS:,} YAML documents, the limit for one source",
        "Remove the empty ones.",
        at=at,
    )


def too_many_values(at: Location) -> NodeimgError:
    return NodeimgError(
        f"holds more than {MAX_VALUES:,} keys and values, the limit for one source",
        "Split it into several files. One object may take 3 MiB.",
        at=at,
    )


def too_aliased(at: Location) -> NodeimgError:
    return NodeimgError(
        "YAML aliases expand beyond 64 MiB, the limit for one source",
        "Use fewer aliases of aliases.",
        at=at,
    )
