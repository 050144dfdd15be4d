# The Chinook music library (github.com/lerocha/chinook-database), joined to one row per track:
#   musigain run catalogue.csv --config jobs/chinook.yaml --out runs/chinook
target: composer
table:
  nodes:
    song: {id: track_id, name: track, features: [milliseconds]}
    artist: {id: artist}
    album: {id: [artist, album], name: album}
    genre: {id: genre}
    composer: {id: composer, split: ", "}
