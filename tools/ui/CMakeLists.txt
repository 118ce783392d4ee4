# `ktrace ui`: the server, and the page that it holds.
