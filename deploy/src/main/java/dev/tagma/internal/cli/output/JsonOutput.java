package dev.tagma.internal.cli.output;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;

/** Formats a command's result as one line of JSON. */
public final class JsonOutput {
  /** Writes the fields of a JSON object, without its braces. */
  public interface Fields {
    void writeTo(JsonGenerator out) throws IOException;
  }

  private JsonOutput() {}

  public static String object(Fields fields) {
    StringWriter text = new StringWriter();
    try (JsonGenerator out = new JsonFactory().createGenerator(text)) {
      out.writeStartObject();
      fields.writeTo(out);
      out.writeEndObject();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text.toString();
  }
}
