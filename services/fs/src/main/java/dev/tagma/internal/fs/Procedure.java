package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What the service can be asked. Codes up to 21 are the numbers of NFS's procedures. */
public enum Procedure {
  GETATTR(1, false, 0),
  SETATTR(2, true, 2),
  LOOKUP(3, false, 1),
  ACCESS(4, false, 1),
  READLINK(5, false, 1),
  READ(6, false, 1),
  WRITE(7, true, 2),
  CREATE(8, true, 2),
  MKDIR(9, true, 2),
  SYMLINK(10, true, 2),
  MKNOD(11, true, 2),
  REMOVE(12, true, 2),
  RMDIR(13, true, 2),
  RENAME(14, true, 4),
  LINK(15, true, 3),
  READDIR(16, false, 1),
  READDIRPLUS(17, false, 1),
  FSSTAT(18, false, 1),
  FSINFO(19, false, 1),
  PATHCONF(20, false, 1),
  COMMIT(21, false, 2),
  /** The MOUNT protocol's MNT. */
  MOUNT(100, false, 0),
  SWEEP(101, true, 0);

  private static final Map<Integer, Procedure> BY_CODE =
      Stream.of(values()).collect(Collectors.toUnmodifiableMap(Procedure::code, each -> each));

  private final int code;
  private final boolean changes;

  /** How many optional sets of attributes follow the status of a failure. */
  private final int failureAttributes;

  Procedure(int code, boolean changes, int failureAttributes) {
    this.code = code;
    this.changes = changes;
    this.failureAttributes = failureAttributes;
  }

  /** Returns the NFS procedure with a number, other than NULL. */
  public static Optional<Procedure> ofNfs(int number) {
    return withCode(number).filter(procedure -> procedure.code <= COMMIT.code);
  }

  static Optional<Procedure> withCode(int code) {
    return Optional.ofNullable(BY_CODE.get(code));
  }

  public int code() {
    return code;
  }

  /** Returns whether it is a command, and not a query. */
  public boolean changes() {
    return changes;
  }

  /** Returns the result with which it fails. */
  public Bytes failure(Status status) {
    return new XdrWriter()
        .int32(status.code())
        .fixed(Bytes.of(new byte[failureAttributes * Integer.BYTES]))
        .toBytes();
  }

  Call readCall(XdrReader in) {
    return switch (this) {
      case GETATTR -> Enquiry.attributes(in);
      case SETATTR -> SetAttributes.read(in);
      case LOOKUP -> new Lookup(Place.read(in));
      case ACCESS -> new Access(Handle.read(in), in.int32());
      case READLINK -> Enquiry.linkTarget(in);
      case READ -> Read.read(in);
      case WRITE -> Write.read(in);
      case CREATE -> Create.read(in);
      case MKDIR -> Make.readDirectory(in);
      case SYMLINK -> Make.readSymlink(in);
      case MKNOD -> Make.readSpecial(in);
      case REMOVE -> new Remove(Place.read(in), false);
      case RMDIR -> new Remove(Place.read(in), true);
      case RENAME -> new Rename(Place.read(in), Place.read(in));
      case LINK -> new Link(Handle.read(in), Place.read(in));
      case READDIR -> ReadDirectory.read(in, false);
      case READDIRPLUS -> ReadDirectory.read(in, true);
      case FSSTAT -> Enquiry.space(in);
      case FSINFO -> Enquiry.abilities(in);
      case PATHCONF -> Enquiry.pathRules(in);
      case COMMIT -> Write.readCommit(in);
      case MOUNT -> Mount.read(in);
      case SWEEP -> (volume, out) -> volume.blocks.sweep();
    };
  }
}
