package dev.tagma.internal.cli.output;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.List;

/** Formats a command's result as one line of JSON. */
public final class JsonOutput {
  /** Writes the fields of a JSON object, without its braces. */
  public interface Fields {
    void writeTo(JsonGenerator out) throws IOException;
  }

  private JsonOutput() {}

  public static String object(Fields fields) {
    return toText(out -> writeObject(out, fields));
  }

  /** Returns an array of objects. */
  public static String array(List<Fields> objects) {
    return toText(out -> {
      out.writeStartArray();
      for (Fields fields : objects) {
        writeObject(out, fields);
      }
      out.writeEndArray();
    });
  }

  /** Writes a field whose value is an array of strings. */
  public static void strings(JsonGenerator out, String name, List<String> values)
      throws IOException {
    out.writeFieldName(name);
    out.writeArray(values.toArray(String[]::new), 0, values.size());
  }

  private static void writeObject(JsonGenerator out, Fields fields) throws IOException {
    out.writeStartObject();
    fields.writeTo(out);
    out.writeEndObject();
  }

  private static String toText(Fields content) {
    StringWriter text = new StringWriter();
    try (JsonGenerator out = new JsonFactory().createGenerator(text)) {
      content.writeTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text.toString();
  }
}
