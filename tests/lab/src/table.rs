//! Markdown tables that read well in a terminal and paste into the docs.

/// Prints the table, then a blank line.
pub fn print(header: &[&str], rows: &[Vec<String>]) {
    let header: Vec<String> = header.iter().map(|&title| title.to_owned()).collect();
    let width = |column: usize| {
        let cells = rows.iter().chain([&header]).map(|row| &row[column]);
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    for row in [&header, &rule].into_iter().chain(rows) {
        for (cell, width) in row.iter().zip(&widths) {
            print!("| {cell:width$} ");
        }
        println!("|");
    }
    println!();
}

/// Prints the table with a last column that says whether each row met its target, and returns
/// whether all did.
pub fn judge(header: &[&str], rows: impl IntoIterator<Item = (Vec<String>, bool)>) -> bool {
    let mut all_met = true;
    let with_verdict = |(mut cells, met): (Vec<String>, bool)| {
        all_met &= met;
        cells.push(if met { "met" } else { "MISSED" }.to_owned());
        cells
    };
    print(
        header,
        &rows.into_iter().map(with_verdict).collect::<Vec<_>>(),
    );
    all_met
}
