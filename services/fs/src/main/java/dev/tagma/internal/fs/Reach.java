package dev.tagma.internal.fs;

import dev.tagma.Footprint;
import java.util.List;

/**
 * Builds a command's footprint. A command that names a file cannot tell its inode from the name,
 * but a file is born in its directory's group. So that guess is wrong, and the command runs again
 * alone, only for a subdirectory, or a file that came from elsewhere by a rename or a link.
 */
final class Reach {
  private final CallId id;
  private Footprint footprint;

  Reach(CallId id) {
    this.id = id;
    footprint = Footprint.nothing().writing(RecentResults.key(id)).writing(Usage.key(id));
  }

  Reach everything() {
    footprint = Footprint.everything();
    return this;
  }

  /** Adds an inode and its data. */
  Reach node(Handle handle) {
    return under(handle.id(), Space.INODE, Space.BLOCK, Space.GARBAGE);
  }

  /** Adds a directory's inode and entries. */
  Reach entries(Place place) {
    return under(place.directory().id(), Space.INODE, Space.NAME, Space.LISTING);
  }

  /** Adds a directory, and the files that have been or will be made in it. */
  Reach family(Place place) {
    return entries(place).group(place.directory().id().group());
  }

  /** Adds the directory that the call makes. */
  Reach newDirectory() {
    return group(id.newGroup());
  }

  Footprint footprint() {
    return footprint;
  }

  private Reach under(NodeId node, Space... spaces) {
    for (Space space : spaces) {
      footprint = footprint.writingPrefix(space.of(node));
    }
    return this;
  }

  private Reach group(int group) {
    for (Space space : List.of(Space.SERIAL, Space.INODE, Space.BLOCK, Space.GARBAGE)) {
      footprint = footprint.writingPrefix(space.ofGroup(group));
    }
    return this;
  }
}
