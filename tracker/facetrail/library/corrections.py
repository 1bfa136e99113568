"""Which of a person's photos are to blame when a face that is not theirs has got their name."""

from collections.abc import Sequence

from facetrail.library.matching import MAY_SHOW, embedded_photos
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage.photos import GalleryPhoto, PhotoStore

SAME_PICTURE = 0.95  # cosine; a picture that was cut out or saved again is above it
# False-match rates at which two pictures show one face, and do so beyond doubt.
SHOWS, SURELY_SHOWS = 0.001, 0.00001


def blame(
    gallery: PhotoStore,
    name: str,
    faces: Sequence[Embedding],
    identifier: Identifier,
    renamed: bool,
) -> tuple[list[int], list[GalleryPhoto]]:
    """The person's photos that show this face, and those that stay although they match it.

    To match it is not enough: a look-alike matches true photos, which is why it was named.
    `renamed` says that the user knows who it is.
    """
    photos = {photo.id: photo for photo in gallery.photos(name)}
    known = embedded_photos(gallery, photos, identifier)
    if not known or not faces:
        return [], []
    rates, embeddings = identifier.false_match_rates, [*known.values()]
    to_face = rates(faces, embeddings).min(axis=0)
    # The person is who their first photo shows.
    is_them = rates(embeddings[:1], embeddings)[0] <= MAY_SHOW
    is_them[0] = True
    foreign = ~is_them & (to_face <= SHOWS) & (to_face[0] > MAY_SHOW)
    misplaced, matching = [], []
    for place in to_face.argsort():
        photo = photos[[*known][place]]
        itself = any(face.cnn @ embeddings[place].cnn >= SAME_PICTURE for face in faces)
        # A photo of a stored face can be taken back by correcting that face.
        slip = photo.decision_id and (renamed or not (photo.sighting_id or photo.anchor))
        if itself or foreign[place] or (slip and to_face[place] <= SURELY_SHOWS):
            misplaced.append(photo.id)
        elif to_face[place] <= SHOWS:
            matching.append(photo)
    return misplaced, matching
