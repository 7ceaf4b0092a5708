package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;
import java.util.Optional;

/**
 * The result of a {@link KvRequest.Steps} request.
 *
 * @param applied whether all checks held, so that the steps ran
 * @param values the result of each step, in order, or an empty list if a check failed
 */
public record StepResults(boolean applied, List<Optional<Bytes>> values) implements Encodable {
  public static StepResults read(Decoder in) {
    return new StepResults(in.flag(), in.list(KvRequest.MAX_ITEMS, KvStep::readOptional));
  }

  @Override
  public void writeTo(Encoder out) {
    out.flag(applied).number(values.size());
    values.forEach(value -> KvStep.writeOptional(out, value));
  }
}
