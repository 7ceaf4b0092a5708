package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.calls.AccessCall;
import dev.tagma.internal.fs.calls.CreateCall;
import dev.tagma.internal.fs.calls.DirOpArgs;
import dev.tagma.internal.fs.calls.HandleQuery;
import dev.tagma.internal.fs.calls.LinkCall;
import dev.tagma.internal.fs.calls.LookupCall;
import dev.tagma.internal.fs.calls.MakeNodeCall;
import dev.tagma.internal.fs.calls.MountCall;
import dev.tagma.internal.fs.calls.NfsCall;
import dev.tagma.internal.fs.calls.ReadCall;
import dev.tagma.internal.fs.calls.ReadDirectoryCall;
import dev.tagma.internal.fs.calls.RemoveCall;
import dev.tagma.internal.fs.calls.RenameCall;
import dev.tagma.internal.fs.calls.SetAttributesCall;
import dev.tagma.internal.fs.calls.WriteCall;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The procedures that the file system service offers. Codes 1 to 21 are the procedure numbers of
 * NFS version 3 (RFC 1813), and the codes from 100 on are the service's own.
 */
public enum NfsProcedure {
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
  /** The MNT procedure of the MOUNT protocol. */
  MOUNT(100, false, 0),
  /**
   * Deletes some of the garbage blocks that removed or truncated files have left. The gateway sends
   * it, and NFS clients cannot call it.
   */
  SWEEP(101, true, 0);

  private static final Map<Integer, NfsProcedure> BY_CODE =
      Stream.of(values()).collect(Collectors.toUnmodifiableMap(NfsProcedure::code, each -> each));

  private final int code;
  private final boolean isCommand;

  /**
   * How many optional sets of attributes follow the status in this procedure's failure result. A
   * {@code post_op_attr} counts as one, and a {@code wcc_data} as two.
   */
  private final int failureAttributeSets;

  NfsProcedure(int code, boolean isCommand, int failureAttributeSets) {
    this.code = code;
    this.isCommand = isCommand;
    this.failureAttributeSets = failureAttributeSets;
  }

  /**
   * Returns the procedure with the given number in NFS version 3. The result is empty for NULL,
   * which the gateway answers itself, and for a number that NFS does not define.
   */
  public static Optional<NfsProcedure> ofNfs(int number) {
    return withCode(number).filter(procedure -> procedure.code <= COMMIT.code);
  }

  static Optional<NfsProcedure> withCode(int code) {
    return Optional.ofNullable(BY_CODE.get(code));
  }

  public int code() {
    return code;
  }

  /**
   * Returns true if the procedure may change the state and so is sent as a command, and false if it
   * is sent as a query.
   */
  public boolean isCommand() {
    return isCommand;
  }

  /**
   * Returns this procedure's encoded result for an error: the status, followed by each optional set
   * of attributes marked as absent.
   */
  public Bytes failureResult(NfsStatus status) {
    return new XdrWriter()
        .int32(status.code())
        .fixed(Bytes.of(new byte[failureAttributeSets * Integer.BYTES]))
        .toBytes();
  }

  /** Decodes this procedure's arguments into a call that can be run. */
  NfsCall readCall(XdrReader in) {
    return switch (this) {
      case GETATTR -> HandleQuery.getattr(in);
      case SETATTR -> SetAttributesCall.read(in);
      case LOOKUP -> new LookupCall(DirOpArgs.read(in));
      case ACCESS -> new AccessCall(NfsFileHandle.read(in), in.int32());
      case READLINK -> HandleQuery.readlink(in);
      case READ -> ReadCall.read(in);
      case WRITE -> WriteCall.read(in);
      case CREATE -> CreateCall.read(in);
      case MKDIR -> MakeNodeCall.readMkdir(in);
      case SYMLINK -> MakeNodeCall.readSymlink(in);
      case MKNOD -> MakeNodeCall.readMknod(in);
      case REMOVE -> new RemoveCall(DirOpArgs.read(in), false);
      case RMDIR -> new RemoveCall(DirOpArgs.read(in), true);
      case RENAME -> new RenameCall(DirOpArgs.read(in), DirOpArgs.read(in));
      case LINK -> new LinkCall(NfsFileHandle.read(in), DirOpArgs.read(in));
      case READDIR -> ReadDirectoryCall.read(in, false);
      case READDIRPLUS -> ReadDirectoryCall.read(in, true);
      case FSSTAT -> HandleQuery.fsstat(in);
      case FSINFO -> HandleQuery.fsinfo(in);
      case PATHCONF -> HandleQuery.pathconf(in);
      case COMMIT -> WriteCall.readCommit(in);
      case MOUNT -> MountCall.read(in);
      case SWEEP -> (fs, out) -> fs.blocks.sweep();
    };
  }
}
