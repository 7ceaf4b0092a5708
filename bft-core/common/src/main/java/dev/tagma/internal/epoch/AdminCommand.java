package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Operation;
import java.util.OptionalLong;

/**
 * An ordered operation of an admin, which the platform executes in place of the service. An admin
 * command that succeeds causes a checkpoint at its slot, and returns that slot as its result.
 */
public sealed interface AdminCommand extends Encodable {
  int CHECKPOINT = 1;
  int RECONFIGURE = 2;
  int RECONFIGURE_WITH_TIME = 3;

  /**
   * Reads a command in an epoch that has the given rules. The message of an exception becomes the
   * command's result, so for given rules it must stay the same in every release.
   */
  static AdminCommand read(Decoder in, ExecutionRules rules) {
    int tag = in.tag();
    if (tag == CHECKPOINT) {
      return new Checkpoint();
    }
    boolean setsTime = tag == RECONFIGURE_WITH_TIME && rules.letsAdminsSetTime();
    if (tag != RECONFIGURE && !setsTime) {
      throw Decoder.unknownTag("decree", tag);
    }
    return new Reconfigure(
        ConfigChange.readAfterRules(rules.readRequested(in), in),
        in.number(),
        setsTime ? OptionalLong.of(in.number()) : OptionalLong.empty());
  }

  default Operation toOperation() {
    return new Operation(Operation.Kind.ADMIN_COMMAND, Bytes.of(encode()));
  }

  /** The command that only causes a checkpoint. */
  record Checkpoint() implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT);
    }
  }

  /**
   * The command that ends the epoch with a configuration change.
   *
   * @param lastSlot the last slot at which the command may run. Replicas keep the bundles that the
   *     change's start values depend on only until then
   * @param time the value to which the agreed time is set back, in milliseconds since 1970, or
   *     empty to leave it. Setting it back takes a new epoch, because batches that are already
   *     ordered after this command still carry the old time
   */
  record Reconfigure(ConfigChange change, long lastSlot, OptionalLong time)
      implements AdminCommand {
    public Reconfigure(ConfigChange change, long lastSlot) {
      this(change, lastSlot, OptionalLong.empty());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(time.isPresent() ? RECONFIGURE_WITH_TIME : RECONFIGURE)
          .value(change)
          .number(lastSlot);
      time.ifPresent(out::number);
    }
  }
}
