package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * What an executor whose execution waits tells an admin.
 *
 * @param isBound whether it stays there until the operation is aborted or others release it
 * @param mayHaveReplied whether it may have given the operation's result before a restart
 */
public record StopStatement(Stop stop, boolean isBound, boolean mayHaveReplied)
    implements Encodable {
  public static StopStatement read(Decoder in) {
    return new StopStatement(
        new Stop(Abort.read(in), ClientId.read(in), in.text(4096)), in.flag(), in.flag());
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(stop.at()).value(stop.client()).text(stop.cause()).flag(isBound).flag(mayHaveReplied);
  }
}
