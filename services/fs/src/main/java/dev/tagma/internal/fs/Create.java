package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * CREATE.
 *
 * @param takesExisting whether a file that has the name already will do
 * @param verifier what tells an exclusive creation from any other
 */
record Create(Make file, boolean takesExisting, Optional<Long> verifier) implements Call {
  private static final int UNCHECKED = 0;
  private static final int EXCLUSIVE = 2;

  static Create read(XdrReader in) {
    Place place = Place.read(in);
    int how = in.upTo(EXCLUSIVE);
    return how == EXCLUSIVE
        ? new Create(Make.of(place, Kind.FILE, NewAttributes.NONE), false, Optional.of(in.int64()))
        : new Create(
            Make.of(place, Kind.FILE, NewAttributes.read(in)), how == UNCHECKED, Optional.empty());
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode node = file.place().find(volume).orElse(null);
    if (node == null) {
      node = file.make(volume);
      node.verifier = verifier;
    } else if (takesExisting && node.kind == Kind.FILE) {
      // This is an open, which truncates only a file that its mode lets the user write.
      Optional<Long> size = file.attributes().size();
      Status.ACCES.when(size.isPresent() && !volume.user.may(node, User.WRITE));
      NewAttributes.ofSize(size).change(volume, node);
    } else {
      Status.EXIST.unless(
          verifier.isPresent() && verifier.equals(node.verifier) && node.uid == volume.user.uid());
    }
    file.writeResult(volume, node, out);
  }

  @Override
  public Reach reach(Reach reach) {
    return file.reach(reach);
  }
}
