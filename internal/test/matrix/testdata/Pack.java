// Replaces a text file with a SequenceFile of its lines.

import java.nio.file.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.DefaultCodec;

public class Pack {
    public static void main(String[] args) throws Exception {
        var path = Path.of(args[0]);
        var lines = Files.readAllLines(path);
        try (var out = new FSDataOutputStream(Files.newOutputStream(path), null);
             var writer = SequenceFile.createWriter(new Configuration(), SequenceFile.Writer.stream(out),
                 SequenceFile.Writer.keyClass(NullWritable.class), SequenceFile.Writer.valueClass(Text.class),
                 SequenceFile.Writer.compression(SequenceFile.CompressionType.BLOCK, new DefaultCodec()))) {
            for (var line : lines) writer.append(NullWritable.get(), new Text(line));
        }
    }
}
