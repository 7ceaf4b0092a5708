package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * What an executor tells an admin about the operation at which its execution waits.
 *
 * @param isStuck whether the executor must stay there until the operation is aborted, or other
 *     executors release it
 * @param mayHaveReplied whether the executor may have sent the operation's result before a restart
 */
public record StuckStatement(StopPoint stop, boolean isStuck, boolean mayHaveReplied)
    implements Encodable {
  public static StuckStatement read(Decoder in) {
    return new StuckStatement(
        new StopPoint(Abort.read(in), ClientId.read(in), in.text(4096)), in.flag(), in.flag());
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(stop.abort())
        .value(stop.client())
        .text(stop.cause())
        .flag(isStuck)
        .flag(mayHaveReplied);
  }
}
