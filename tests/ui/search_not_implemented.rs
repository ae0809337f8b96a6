use fieldloom::prelude::*;

#[derive(Args)]
struct Graph {
    degrees: Field<i32, 1>,
}

#[func]
impl Graph {
    fn degree(&self, node: i32) -> i32 {
        self.degrees[node]
    }
}

#[func]
fn sum(graph: &Graph) -> i32 {
    let mut sum = 0;
    for k in graph.degree(0) {
        sum += k;
    }
    sum
}

fn main() {}
